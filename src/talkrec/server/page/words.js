// The page's own words, in the language of the catalogue.

const WORDS = {
  en: {
    memory: "Memory",
    newChat: "New chat",
    understood: "What I understood",
    nothingYet: "Your likes, dislikes and limits appear here.",
    welcome: "What are you in the mood for?",
    welcomeHint: "Name something that you liked, describe what you want, or rule things out.",
    placeholder: "Type a message",
    send: "Send",
    like: "Like",
    dislike: "Dislike",
    seen: "Seen",
    remove: "Remove",
    memoryTitle: "What I remember of you",
    nothingKept: "Nothing yet.",
    erase: "Erase everything",
    confirmErase: "Erase your memory and all your conversations?",
    close: "Close",
    offline: "The service cannot be reached. Try again.",
    signedOut: "Your sign-in has run out. Open this page from the shop again.",
    why: "Why",
    kinds: {
      wanted: "Must be", refused: "Rule", preferred: "Prefers", liked: "Liked",
      disliked: "Disliked", seen: "Seen", accepted: "Chose", asked: "Asked about",
      named: "Named", offered: "Offered",
    },
  },
  zh: {
    memory: "记忆",
    newChat: "新对话",
    understood: "我的理解",
    nothingYet: "你的喜好和要求会显示在这里。",
    welcome: "想找点什么？",
    welcomeHint: "说一个你喜欢的，描述你想要的，或者告诉我不要什么。",
    placeholder: "输入消息",
    send: "发送",
    like: "喜欢",
    dislike: "不喜欢",
    seen: "已了解",
    remove: "移除",
    memoryTitle: "我记得的内容",
    nothingKept: "还没有内容。",
    erase: "全部清除",
    confirmErase: "清除你的记忆和所有对话？",
    close: "关闭",
    offline: "连接不上服务，请重试。",
    signedOut: "登录已过期，请从商店重新打开本页。",
    why: "理由",
    kinds: {
      wanted: "必须", refused: "排除", preferred: "偏好", liked: "喜欢", disliked: "不喜欢",
      seen: "已了解", accepted: "已选", asked: "问过", named: "提过", offered: "推荐过",
    },
  },
};

export const words = { ...WORDS.en };

export function useLanguage(language) {
  const own = language in WORDS ? language : "en";
  Object.assign(words, WORDS[own]);
  document.documentElement.lang = own;
  for (const node of document.querySelectorAll("[data-text]")) {
    node.textContent = words[node.dataset.text];
  }
}
