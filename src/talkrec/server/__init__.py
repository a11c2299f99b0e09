"""The HTTP service, its page, and the MCP server: thin doors onto `talkrec.assistant`."""
