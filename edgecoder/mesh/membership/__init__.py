"""Who is in the mesh, where each member is, and whether it is alive."""
