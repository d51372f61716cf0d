"""Figures and trials as text, Markdown and HTML."""
