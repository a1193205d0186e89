"""The hospital link: films in from a PACS or a folder, and results out to the PACS and the health record."""
