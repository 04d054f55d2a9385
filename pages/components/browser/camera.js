// A camera preview from which single photos are taken.
const CHECK_MS = 500;

/**
 * Show the camera at the top of `root`, for as long as `root` is on the page.
 * @param {HTMLElement} root
 * @param {(message: string) => void} showError
 * @returns {() => Promise<File[]>} Takes a photo. The list is empty if the camera is not running.
 */
export function startCamera(root, showError) {
  const video = Object.assign(document.createElement("video"), { autoplay: true, muted: true, playsInline: true, ariaLabel: "Your camera" });
  root.prepend(video);
  streamTo(video).catch(() => {
    video.remove();
    showError(isSecureContext ? "The camera would not start. Allow it in the address bar, or upload a photo." : "Browsers allow a camera only over HTTPS or on localhost. Upload a photo instead.");
  });
  return async () => {
    if (!video.videoWidth) return [];
    const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
    canvas.getContext("2d")?.drawImage(video, 0, 0);
    return [new File([await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 })], "camera.jpg")];
  };
}

/** @param {HTMLVideoElement} video */
async function streamTo(video) {
  const stream = await navigator.mediaDevices.getUserMedia({ video: { width: 1920, facingMode: "environment" } });
  video.srcObject = stream;
  while (video.isConnected) await new Promise((resolve) => setTimeout(resolve, CHECK_MS));
  for (const track of stream.getTracks()) track.stop();
}
