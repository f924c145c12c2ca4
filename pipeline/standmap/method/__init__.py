"""A method is a selector and a model together: fitting one to a target, and saving the result."""
