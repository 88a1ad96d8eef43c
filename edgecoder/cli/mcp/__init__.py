"""`edgecoder mcp`, which offers the commands to an editor's model as tools."""
