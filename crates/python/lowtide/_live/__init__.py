"""What `simulate` is made of. Each front end has one module, and is imported only by the user's code."""
