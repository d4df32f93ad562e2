"""Who may reach what: logins, tokens, roles and the headers that guard the pages."""
