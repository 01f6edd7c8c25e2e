"""What gradmend knows of torch and its libraries. It imports only the standard library."""
