// Playing a lane's sound, with the picture following it.

const LEAD = 0.1, CONTEXT = 2; // seconds
const player = element("player"), video = element("video");
const embedded = [...document.querySelectorAll(".sound")].map((script) => {
  script.remove();
  return URL.createObjectURL(new Blob([bytesOf(script.textContent)], { type: "audio/webm" }));
});
// `roaming` is true once the reviewer has moved the playhead, and false while a laugh is the subject.
const playing = { lane: null, resting: 0, stopAt: Infinity, roaming: false, mixer: null, gain: null };

const heardTime = () => player.currentTime + playing.lane.take.shift;
const playhead = () => (player.paused ? playing.resting : heardTime());

function pause() {
  playing.resting = playhead();
  player.pause();
}

function play(from, to = Infinity) {
  playing.resting = from = Math.max(from, 0);
  playing.stopAt = to;
  if (!lane?.waveform) return pause();
  if (!playing.mixer) {
    // Quiet recordings are turned up, and a limiter keeps a bang from hurting.
    const mixer = (playing.mixer = new AudioContext());
    const limiter = new DynamicsCompressorNode(mixer, { threshold: -6, knee: 0, ratio: 20, attack: 0.001 });
    playing.gain = new GainNode(mixer);
    mixer.createMediaElementSource(player).connect(playing.gain).connect(limiter).connect(mixer.destination);
  }
  playing.mixer.resume();
  playing.gain.gain.value = lane.waveform.gain;
  if (playing.lane !== lane || player.error) player.src = embedded[lane.channel] ?? `sound/${lane.take.address}/${lane.channel}`;
  playing.lane = lane;
  player.currentTime = Math.max(from - lane.take.shift, 0);
  player.play().catch(() => {}); // rejected when the next laugh cuts in
}

function playCurrent(margin = LEAD) {
  if (!current) return;
  lane = current.lane;
  playing.roaming = false;
  play(current.start - margin, current.end + margin);
}

function togglePlay() {
  if (!player.paused) pause();
  else if (current && !playing.roaming) playCurrent();
  else {
    playing.roaming = true;
    play(playhead() < lane?.take.extent[1] - LEAD ? playhead() : 0);
  }
}

function seek(time) {
  playing.roaming = true;
  playing.resting = clamp(time, 0, group.duration);
  if (!player.paused) play(playing.resting);
  draw();
}

function follow() {
  if (!player.paused && heardTime() >= playing.stopAt) pause();
  if (!player.paused && playing.roaming && !pointers.size) {
    const now = heardTime(), heard = laughAt(lane, now);
    // A and R go to the laugh that was heard last.
    if (heard && heard.key !== current?.key) choose(heard);
    if (playing.stopAt === Infinity && (now > view.end || now < view.start)) view.moveTo(now);
  }
  followWithPicture();
}

// A video that the browser cannot play is fetched a few seconds at a time, converted by the server.
const picture = { address: "", start: 0, pieces: new Map(), take: null };

function piece(address) {
  if (!picture.pieces.has(address)) {
    picture.pieces.set(address, fetch(address).then((response) => response.blob()).then(URL.createObjectURL, () => ""));
    for (const [old, url] of [...picture.pieces].slice(0, -20)) picture.pieces.delete(old) && url.then(URL.revokeObjectURL);
  }
  return picture.pieces.get(address);
}

function followWithPicture() {
  const take = (picture.take = [lane?.take, ...group.takes].find((take) => take?.video));
  video.hidden = !take;
  if (!take) return video.pause();
  const now = Math.max(playhead() - take.shift, 0), number = Math.floor(now / settings.piece), pieces = `piece/${take.address}/`;
  const address = take.converted ? pieces + number : `video/${take.address}`;
  if (address !== picture.address) {
    picture.address = address;
    video.classList.add("loading"); // what it shows is of another moment
    const start = take.converted ? number * settings.piece : 0;
    Promise.resolve(take.converted ? piece(address) : address).then((url) => {
      if (address !== picture.address) return;
      picture.start = start;
      video.src = url;
      video.classList.remove("loading");
      if (!take.converted) return;
      // What follows and the next laugh are converted while this plays.
      const next = withVerdict(listed.slice(listed.indexOf(current) + 1), "")[0];
      piece(pieces + (number + 1));
      if (next?.lane.group === group) piece(pieces + Math.floor(Math.max(next.start - LEAD - take.shift, 0) / settings.piece));
    });
  }
  if (!video.readyState || video.seeking) return;
  const time = clamp(now - picture.start, 0, video.duration), moving = !player.paused && time < video.duration;
  const lag = time - video.currentTime;
  if (Math.abs(lag) > (moving ? 0.5 : 0.02)) video.currentTime = time;
  video.playbackRate = 1 + clamp(Math.round(lag * 20) / 10, -0.5, 0.5); // catching up is smoother than seeking
  if (!moving) video.pause();
  else if (video.paused && !video.ended) video.play().catch(() => {});
}

video.onerror = video.onloadedmetadata = () => {
  if (picture.take && !link.trouble && (video.error || !video.videoWidth)) picture.take.converted = true;
  draw();
};
video.onseeked = player.onplay = player.onpause = player.onseeked = draw;
player.onended = () => (playing.resting = heardTime());
player.ontimeupdate = () => follow(); // animation frames stop in a hidden tab
player.onerror = () => lane?.take.duration && say("The sound cannot be played.");
