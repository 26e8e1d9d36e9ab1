document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);

SwaggerUIBundle({
  dom_id: "#docs",
  url: new URL("schema", location.href).pathname,
  validatorUrl: null,
  deepLinking: true,
});
