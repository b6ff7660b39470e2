"""What the commands and the Python interface do, each as a screen of steps, and their output folder."""
