"""The jobs of a night, one module each. `firstbite.pipeline.graph` lists them."""
