"""The workstation: web pages, the REST API and the job queue. Call `startup.configure` before importing the rest."""
