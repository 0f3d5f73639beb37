// In a worker, ELK's engine answers the messages of `elk-api.js` by itself.
import "elkjs/lib/elk-worker.min.js";
