// Keeps this tab's last question and the events of its reply, so that a reload can draw them again.

const KEY = "webgpt ask";
const START = document.querySelector("meta[name=start]").content;

function store(question, told) {
  try {
    sessionStorage.setItem(KEY, JSON.stringify({ start: START, question, told }));
    return true;
  } catch {
    return false; // it is full, or turned off
  }
}

export function remember(question, told) {
  // The steps of many samples may not fit, and the answer matters more.
  store(question, told) || store(question, told.filter(({ event }) => event !== "step"));
}

/** An earlier server had its own corpus and its own stored pages, so only the question stands. */
export function recall() {
  try {
    const { start, question, told } = JSON.parse(sessionStorage.getItem(KEY));
    return start === START ? { question, told } : { question };
  } catch {
    return {};
  }
}
