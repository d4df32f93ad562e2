"""What earlier frames showed, as it is stored between collections."""
