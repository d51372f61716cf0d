"""A small agent of our own, for any OpenAI-compatible endpoint.

Only `preset` is imported by the rest of the product. The other modules run in the agent's own process.
"""
