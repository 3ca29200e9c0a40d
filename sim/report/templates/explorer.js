{
  const root = document.currentScript.previousElementSibling;

  const createPlayer = (article) => {
    const { times, slowdown, ranges, sprites, sensors } = JSON.parse(article.querySelector("script").text);
    const [slider, clock, playButton, range] = ["input", "output", ".play", ".range"].map((selector) =>
      article.querySelector(selector));
    const groups = sprites.map(({ id }) => article.querySelector(`[id$="-${id}"]`));
    const tiles = article.querySelectorAll(".tile");
    const events = article.querySelectorAll("[data-frame]");
    let timer = null;

    const showFrame = (frame) => {
      slider.value = frame;
      clock.value = slider.ariaValueText = `${times[frame].toFixed(2).replace("-", "−")} s`;
      range.textContent = ranges[frame];
      sprites.forEach(({ origin: [originX, originY], poses }, index) => {
        const [x, y, degrees] = poses[frame];
        groups[index].setAttribute("transform", `translate(${x} ${y}) rotate(${degrees}) translate(${-originX} ${-originY})`);
      });
      sensors.forEach(({ samples, indices }, index) => {
        const { failure, jpeg } = samples[indices[frame]];
        const [image, status] = tiles[index].querySelectorAll("img, p");
        image.hidden = !jpeg;
        if (jpeg) image.src = `data:image/jpeg;base64,${jpeg}`;
        status.textContent = failure || "gives evidence";
        status.classList.toggle("failed", Boolean(failure));
      });
      for (const event of events) event.classList.toggle("future", Number(event.dataset.frame) > frame);
    };
    const stop = () => {
      clearTimeout(timer);
      timer = null;
      playButton.textContent = "Play";
    };
    const play = (frame) => {
      showFrame(frame);
      if (frame === times.length - 1) return stop();
      playButton.textContent = "Pause";
      timer = setTimeout(play, (times[frame + 1] - times[frame]) * 1000 * slowdown, frame + 1);
    };
    const seek = (frame) => {
      stop();
      showFrame(Number(frame));
    };
    // Playback restarts from the decision frame, where the page opens, and from the last frame.
    const isAtEnd = () => slider.value === slider.defaultValue || slider.value === slider.max;

    playButton.onclick = () => (timer ? stop() : play(isAtEnd() ? 0 : slider.valueAsNumber));
    slider.oninput = () => seek(slider.value);
    for (const event of events) event.onclick = () => seek(event.dataset.frame);
    seek(slider.value);
    return { article, stop };
  };

  const players = [...root.querySelectorAll("article")].map(createPlayer);
  const tabs = [...root.querySelectorAll(".tabs button")];
  for (const selectedTab of tabs)
    selectedTab.onclick = () =>
      tabs.forEach((tab, index) => {
        tab.ariaPressed = tab === selectedTab;
        players[index].article.hidden = tab !== selectedTab;
        players[index].stop();
      });
}
