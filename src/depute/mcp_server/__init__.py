"""`depute mcp`: works started and followed from another agent's session, with their gates put to the person."""
