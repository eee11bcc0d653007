"""The night's steps as plain functions, and the Prefect flow over them."""
