"""What notebooks share: parameters, inputs, outputs, the look of figures, and the class."""
