"""Finding the secrets that depute must keep out of everything that it stores or sends."""
