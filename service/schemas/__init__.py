"""What goes over the wire. Shared by the API, the workflows and the client."""
