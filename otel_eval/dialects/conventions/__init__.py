"""A file for each framework or convention. Whatever it names `DIALECT` is found and used."""
