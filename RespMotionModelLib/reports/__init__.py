"""HTML pages and pictures. Only this package needs matplotlib."""
