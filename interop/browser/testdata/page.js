// Describes what the browser made of each resource, reports it, and reloads if told to.
const event = (target, name) => new Promise((resolve, reject) => {
  target.addEventListener(name, resolve, { once: true })
  target.addEventListener('error', () => reject(new Error(`waiting for ${name}`)), { once: true })
})

async function digest (bytes) {
  return new Uint8Array(await crypto.subtle.digest('SHA-256', bytes)).slice(0, 8).join('.')
}

async function describe () {
  const image = document.querySelector('img')
  await image.decode()
  const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext('2d')
  canvas.drawImage(image, 0, 0)
  const pixels = canvas.getImageData(0, 0, image.naturalWidth, image.naturalHeight).data

  const audio = document.querySelector('audio')
  if (audio.readyState === 0) await event(audio, 'loadedmetadata')
  audio.currentTime = 50
  await event(audio, 'seeked')
  const part = await fetch(audio.src, { headers: { Range: 'bytes=500000-500999' } })

  const user = await (await fetch('/me')).text()
  return `${user}: image ${image.naturalWidth} wide ${await digest(pixels)}, ` +
    `audio at ${audio.currentTime} of ${audio.duration}, part ${part.status} ${await digest(await part.arrayBuffer())}`
}

describe().catch(String).then(async body => {
  const next = await (await fetch('/report', { method: 'POST', body })).text()
  if (next === 'reload') location.reload()
})
