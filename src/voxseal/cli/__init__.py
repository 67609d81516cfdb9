"""The `voxseal` command. Its commands and options are public; its Python modules are not."""
