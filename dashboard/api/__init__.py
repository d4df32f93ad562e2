"""/api/v1/. A DRF serializer checks what comes in, and a msgspec struct is what goes out."""
