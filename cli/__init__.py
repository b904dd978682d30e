"""The `robustemb` command. Each command is a thin shell over one public function of the library."""
