"""The base classes that the networks which rank and write are built on."""
