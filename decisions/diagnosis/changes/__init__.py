"""The typed changes that a fix can make, and the patches that make them."""
