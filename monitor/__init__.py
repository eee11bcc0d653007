"""Config, sources, summaries, store, metrics, decisions, drift and alerts. No Prefect, no HTML."""
