"""From a command line and YAML files to checked configs. Start reading at `request.py`."""
