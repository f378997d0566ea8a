"""Read-only views of the lake: audiences, the HTML report, explanations and status."""
