// A form that came back is shown at the address that it was sent to. Reloading should get its page, not send it again.
if (document.querySelector(".returned:not(.of-filter)")) history.replaceState(null, "", document.body.dataset.address);

// A page that Back restores has forms that may have been sent. Sending one again is then meant, and no double click.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  for (const key of document.querySelectorAll("input[name=once]")) key.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
});
