"""One small unit for each reason why no template fits: the change that cures it, and its words."""
