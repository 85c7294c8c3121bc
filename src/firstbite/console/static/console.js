// Conveniences only: every page also works without this file.

// Follows a running job, and reloads the page once it has ended.
async function followJob() {
  try {
    const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
    const fresh = page.querySelector("#progress"), shown = document.querySelector("#progress");
    if (!fresh) return location.reload();
    if (fresh.innerHTML !== shown.innerHTML) shown.replaceChildren(...fresh.childNodes);
  } catch {
    // The console may be restarting. The job carries on without it.
  }
  setTimeout(followJob, 1500);
}
if (document.querySelector("[data-running]")) setTimeout(followJob, 1000);

// Lists the restaurants that match what is typed, as buttons. Tab or the down arrow reaches them.
for (const input of document.querySelectorAll("[data-search]")) {
  const list = document.querySelector("#matches");
  const choice = ({ value, name, about }) => {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: name });
    button.append(Object.assign(document.createElement("span"), { className: "soft block", textContent: about }));
    button.onclick = () => {
      input.value = value;
      list.replaceChildren(Object.assign(document.createElement("li"), { className: "soft", textContent: `${name} · ${about}` }));
      input.focus();
    };
    const item = document.createElement("li");
    item.append(button);
    return item;
  };
  input.oninput = async () => {
    const typed = input.value;
    const matches = typed.trim() ? await (await fetch(`${input.dataset.search}&q=${encodeURIComponent(typed)}`)).json() : [];
    if (typed === input.value) list.replaceChildren(...matches.map(choice));
  };
  list.parentElement.onkeydown = (event) => {
    const stops = [input, ...list.querySelectorAll("button")], step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    stops[stops.indexOf(document.activeElement) + step]?.focus();
  };
}

for (const input of document.querySelectorAll("[data-max-bytes]")) {
  const most = Number(input.dataset.maxBytes);
  input.onchange = () => input.setCustomValidity(input.files[0]?.size > most ? `The limit is ${most / 1e6} MB.` : "");
}

// Gives a stored page its full height, so that there is one scroll bar.
for (const frame of document.querySelectorAll("iframe.stored")) {
  const fit = () => {
    const page = frame.contentDocument?.documentElement;
    if (page) new ResizeObserver(() => (frame.style.height = `${page.offsetHeight + 4}px`)).observe(page);
  };
  frame.onload = fit;
  fit();
}

for (const button of document.querySelectorAll("[data-back]")) {
  button.hidden = history.length < 2;
  button.onclick = () => history.back();
}
