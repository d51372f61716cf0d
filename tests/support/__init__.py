"""Real git repositories for the tests, and ways to run the product on them."""
