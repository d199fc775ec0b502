"""Template, demonstrations and verbalizers -> prompts."""
