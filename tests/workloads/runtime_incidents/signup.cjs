// signup.cjs PORT IS_MENDED: /signup checks a name with a pattern that backtracks, or with its twin.
const http = require("http");

const [port, isMended] = process.argv.slice(2);
const pattern = isMended === "true" ? /^\w+(\s\w+)*$/ : /^(\w+\s?)*$/;

function validateDisplayName(name) {
  return pattern.test(name);
}

http
  .createServer((request, reply) => {
    const isSignup = request.url === "/signup";
    reply.end(String(!isSignup || validateDisplayName("Maximiliana Featherstonley!")));
  })
  .listen(port, "127.0.0.1");
