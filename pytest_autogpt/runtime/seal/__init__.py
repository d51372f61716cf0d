"""The seal: one policy of what a command may reach, and the mechanisms that enforce it. Start with `seal.Seal`."""
