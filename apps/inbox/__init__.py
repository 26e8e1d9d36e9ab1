"""In-app items, their API and their WebSocket."""
