"""`harden`: an encoder in, and out a folder of the same kind that reads a text and its twin alike."""
