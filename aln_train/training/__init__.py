"""The training loop, the learning rate scheduler, device selection and weights files."""
