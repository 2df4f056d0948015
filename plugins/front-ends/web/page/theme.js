// Not a module, so that it runs before the first paint. slots/theme.js takes over from it.
{
  const theme = localStorage.getItem("dsh.theme") ?? "system";
  document.documentElement.dataset.theme = theme;
  if (theme.startsWith("plugin:")) {
    const link = document.createElement("link");
    link.rel = "stylesheet";
    link.className = "plugin-theme";
    link.href = `/slot-themes/${encodeURIComponent(theme.slice("plugin:".length))}`;
    link.setAttribute("blocking", "render");
    document.head.append(link);
  }
}
