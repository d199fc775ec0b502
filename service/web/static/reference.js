// Starts the API reference at /docs.
globalThis.SwaggerUIBundle({
  url: new URL("../openapi.json", import.meta.url).href,
  dom_id: "#reference",
  deepLinking: true,
  validatorUrl: null,
});
