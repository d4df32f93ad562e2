"""Facts and advice that several causes have in common."""
