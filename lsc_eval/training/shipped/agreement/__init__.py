"""Training the weights of the selector `agreement`. `__main__` has the steps in order."""
