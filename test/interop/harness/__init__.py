"""Private networks, captures and remote control of the peer programs."""
