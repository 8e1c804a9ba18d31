"""Browser tools on Playwright."""
