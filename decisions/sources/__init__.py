"""The only code that reads the outside: Kubernetes, AWS and files."""
