"""Lays out a report's figures, and writes them as HTML, PDF, Markdown, JSON or CSV."""
