"""From overrides and YAML files to checked configs. The only code that knows Hydra."""
