"""Where commands run, and how a snapshot is made ready there. Start with `protocol.Runtime`."""
