"""Every route, command and client call, on a small input and on a large one."""
