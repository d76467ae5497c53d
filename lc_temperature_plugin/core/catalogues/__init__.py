"""Finding and fetching maps and scenes from open satellite catalogues."""
