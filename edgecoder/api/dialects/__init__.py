"""Each dialect translates one API's requests to ours, and our output to that API's replies."""
